"""``python -m spatialbayes``."""

from spatialbayes.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
