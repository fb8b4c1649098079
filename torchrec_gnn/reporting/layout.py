"""The words and cells of a leaderboard, which every format shows alike."""

from torchrec_gnn.reporting.leaderboard import Board, Entry
from torchrec_gnn.reporting.significance import Spread

PROTOCOLS = {
    "validation": "epochs and ranks are chosen on a hold-out of train",
    "refit": "chosen on a hold-out, then trained again with it",
    "final": "epochs and ranks are chosen on a hold-out of train",
    "paper": "epochs and ranks are chosen on the test split itself, so all figures are optimistic",
}
LEGEND = (
    "Ranked by validation; mean ± standard deviation over seeds. Δ is the test figure less the "
    "leader's. p is from a paired t-test over users, Holm-adjusted: above 0.05, that Δ may be "
    "noise. Time is training up to the chosen epoch."
)
PROBLEMS, PROBLEM_COLUMNS = "Jobs without a result", ("Folder", "Job", "Cause")
LEAST_NEEDED = 7, 8, 2, 5, 9, 6, 3  # among the columns of `cells`
SMALLEST_P = 0.001


def title(board: Board) -> str:
    return f"{board.facts['data/name']}, protocol={board.facts['protocol']}"


def subtitle(board: Board) -> str:
    facts = board.facts
    data = f"{facts['data/users']:,} users, {facts['data/items']:,} items"
    sentences = [f"{data}, fingerprint {facts['data/fingerprint']}"]
    sentences.append(PROTOCOLS.get(facts["protocol"], "").capitalize())
    if validated := facts.get("data/users_validated"):
        sentences.append(f"Validated on a sample of {validated:,} users")
    if testable := facts.get("data/users_testable"):
        sentences.append(
            f"Test estimated from {facts['data/users_tested']:,} of {testable:,} users"
        )
    if (popularity := facts.get(f"popularity/{board.metric}")) is not None:
        sentences.append(f"Recommending popular items gives {popularity:.4f} on test")
    if (recent := facts.get(f"recent_popularity/{board.metric}")) is not None:
        sentences[-1] += f", and recently popular ones {recent:.4f}"
    sources = (entry.published.source for entry in board.entries if entry.published)
    if has_published(board):
        sentences.append(f"Published: {', '.join(dict.fromkeys(sources))}")
    return ". ".join(sentences) + "."


def has_published(board: Board) -> bool:
    return any(published(entry, board) is not None for entry in board.entries)


def published(entry: Entry, board: Board) -> float | None:
    return entry.published.figures.get(board.metric) if entry.published else None


def difference(entry: Entry, board: Board) -> float:
    key = f"test/{board.metric}"
    return entry.spread(key).mean - board.entries[0].spread(key).mean


def cells(board: Board) -> list[list[str]]:
    """The header, and a row per entry. Only the second column holds users' text."""
    metric, second, with_published = board.metric, board.second_metric, has_published(board)
    header = ["#", "Setting", "Seeds", f"Val {metric}", f"Test {metric}", "Δ", "p"]
    rows = [header + [f"Test {second}", "Time"] + ["Published"] * with_published]
    for rank, entry in enumerate(board.entries, 1):
        figure = published(entry, board)
        rows.append(
            [
                *(str(rank), entry.name, str(len(entry.jobs))),
                *(_spread(entry.spread(f"{split}/{metric}")) for split in ("val", "test")),
                "" if rank == 1 else f"{difference(entry, board):+.4f}",
                _p(entry),
                _spread(entry.spread(f"test/{second}")),
                duration(entry.seconds),
                *["" if figure is None else f"{figure:.4f}"] * with_published,
            ]
        )
    return rows


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.{1 if seconds < 10 else 0}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _spread(spread: Spread) -> str:
    return f"{spread.mean:.4f}" + ("" if spread.sd is None else f" ± {spread.sd:.4f}")


def _p(entry: Entry) -> str:
    if entry.comparison is None:
        return ""
    return f"<{SMALLEST_P}" if entry.comparison.p < SMALLEST_P else f"{entry.comparison.p:.3f}"
