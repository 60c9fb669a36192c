"""An evaluation as a table in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from offline.evaluation.open_set import OpenSet
from offline.evaluation.results import COLUMNS, Evaluation


def print_table(evaluation: Evaluation, console: Console) -> None:
    """Print each method and each fusion of them all. Combinations are left to the report."""
    rows = [row for row in evaluation.summary if row.kind != "combination"]
    compared = any(row.paper for row in rows)
    table = _table()
    table.add_column()
    for heading in [*COLUMNS, "Paper: 1 / 5 / 10"] if compared else COLUMNS:
        table.add_column(heading, justify="right", no_wrap=True)
    for number, row in enumerate(rows):
        if number == len(evaluation.methods):
            table.add_section()
        default = row.kind == "fusion" and row.name == evaluation.default_fusion
        cells = [f"{row.name} (default)" if default else row.name, *evaluation.cells(row)]
        cells += [row.paper_cell] if compared else []
        table.add_row(*map(Text, cells), style="bold" if default else None)
    table.add_section()
    for row in evaluation.timed_rows:
        table.add_row(*map(Text, [row.name, *evaluation.cells(row)]))
    console.print(Text(evaluation.dataset, "bold"), Text(evaluation.setting), "", table, sep="\n")
    console.print("", *(Text(note, "dim") for note in evaluation.notes), sep="\n")
    if open_set := evaluation.open_set:
        console.print("", Text("Verdicts with half of the people absent", "bold"), sep="\n")
        console.print(_verdicts(open_set), Text(open_set.setting, "dim"), sep="\n")
    if following := evaluation.following:
        console.print("", Text("Visits and watches", "bold"), *following.sentences, sep="\n")


def _verdicts(open_set: OpenSet) -> Table:
    table = _table()
    for heading in ("Requested rate", "False matches", "Found"):
        table.add_column(heading, justify="right")
    for rate in open_set.rates:
        table.add_row(f"{rate.requested:g}", f"{rate.false_matches:.1f}", f"{rate.found:.1f}")
    return table


def _table() -> Table:
    return Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
