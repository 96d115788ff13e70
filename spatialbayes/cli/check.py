"""``spatialbayes check``: audit a map and its graph, and a table's ids against them."""

from pathlib import Path

from spatialbayes.cli import inputs
from spatialbayes.cli.options import Files, Links
from spatialbayes.cli.outputs import save_figure, say
from spatialbayes.errors import listing
from spatialbayes.geography.audit import audit
from spatialbayes.io.graph_output import write_graph
from spatialbayes.io.joins import align_table
from spatialbayes.io.output import refuse_overwrite, staged_folder


def run_check(boundaries: Path, out: Path | None, graph_file: Path | None, files: Files, links: Links) -> None:
    sources = inputs.input_paths(boundaries, files, links)
    refuse_overwrite([graph_file] if graph_file else [], sources)
    areas, table, id = inputs.read_inputs(boundaries, files)
    findings = audit(areas, inputs.graph_for(areas, links))
    say(findings)
    if out:
        with staged_folder(out, inputs=sources) as folder:
            save_figure(findings.plot(), folder / "graph.png")
        say(f"Wrote graph.png in {out}")
    if graph_file:
        order = areas.index[~areas.index.isin(findings.unlisted)]
        write_graph(findings.neighbours.to_graph(order), graph_file)
        say(f"Wrote {graph_file}")
    if files.data:
        rows = table[[id]].assign(**{f"{id} row": range(len(table))})
        options = {"recode": inputs.recoding(files), "unmatched": files.unmatched}
        rows, _ = align_table(rows, id, areas.index, cases=None, sums=[], keep=[f"{id} row"], **options)  # type: ignore[arg-type]
        absent = areas.index.difference(rows[id])
        say(
            f"Table: {len(rows):,} rows match {rows[id].nunique():,} areas. Areas with no row: {listing(absent) or 'none'}."
        )
