"""A W&B workspace for the runs that this package logs."""

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as views

from torchrec_gnn.reporting.charts import CHARTS


def workspace(
    entity: str, project: str, name: str, metric: str, group: str | None = None
) -> views.Workspace:
    """Not yet saved. Its runs are grouped by `variant`, which pools a sweep's seeds."""
    val, test = f"val/{metric}", f"test/{metric}"
    choices = [panels.Config(f"choices.{part}") for part in ("model", "loss")]
    summaries = [panels.SummaryMetric(key) for key in (val, test)]
    columns = [panels.ParallelCoordinatesPlotColumn(key) for key in [*choices, *summaries]]
    sections = {
        "Model × loss": [
            panels.BarPlot(
                title=f"{metric} by model and loss",
                metrics=[val, test],
                groupby="model_loss",
                groupby_aggfunc="mean",
                groupby_rangefunc="stddev",
            ),
            panels.ParallelCoordinatesPlot(title="Model, loss and result", columns=columns),
        ],
        "Recall@K": [
            panels.CustomChart(
                query={"summaryTable": {"tableKey": f"{chart.key}_table"}},
                chart_name=chart.spec,
                chart_fields=chart.fields,
                chart_strings={"title": chart.title},
            )
            for chart in CHARTS.values()
        ],
        "Quality against time": [
            panels.ScatterPlot(
                title="Result against seconds to the chosen epoch",
                x=panels.SummaryMetric("time/to_best_s"),
                y=summaries[0],
                log_x=True,
            ),
            panels.LinePlot(title="Learning against seconds", x="time/train_s", y=[val]),
        ],
        "Training": [
            *(
                panels.LinePlot(x="epoch", y=[key])
                for key in (val, f"val/coverage@{metric.partition('@')[2]}", "time/rows_per_s")
            ),
            panels.LinePlot(title="Loss terms", x="epoch", metric_regex="^train/(?!lr$)"),
        ],
    }
    return views.Workspace(
        entity=entity,
        project=project,
        name=name,
        sections=[
            views.Section(name=title, panels=held, is_open=True) for title, held in sections.items()
        ],
        settings=views.WorkspaceSettings(x_axis="epoch", max_runs=50),
        runset_settings=views.RunsetSettings(
            filters=f"Metric('Group') == {_literal(group)}" if group else "",
            groupby=[views.Config("data"), views.Config("variant")],
            order=[views.Ordering(views.Summary(val), ascending=False)],
        ),
    )


def _literal(text: str) -> str:
    """Every character is escaped, as the library rewrites `=` and `<` even inside quotes."""
    return "'" + "".join(f"\\U{ord(character):08x}" for character in text) + "'"
