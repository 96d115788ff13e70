import warnings

import pytest

from spatialbayes.errors import DataNotice


@pytest.fixture(autouse=True)
def quiet_notices():
    """These tests read notices from the results' notes, or ask for them with pytest.warns."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataNotice)
        yield


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Save text or bytes in a new file, and give its path."""

    def save(content, name="table.csv", encoding="utf-8"):
        path = tmp_path_factory.mktemp("saved") / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save
