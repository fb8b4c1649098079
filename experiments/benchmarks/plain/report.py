"""A leaderboard with paired tests and four plots, for a sweep over the learning rate and seeds."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import plotly.express as px
import yaml
from scipy import stats

if __name__ == "__main__":
    sweep, output = map(Path, sys.argv[1:])
    rows, curves, by_k, users = [], [], [], []
    for folder in sweep.glob("[0-9]*"):
        config = yaml.load((folder / "config.yaml").read_bytes(), yaml.CSafeLoader)
        job = {"lr": config["train"]["lr"], "seed": config["seed"]}
        rows.append(job | json.loads((folder / "metrics.json").read_bytes()))
        curves += [job | row for row in json.loads((folder / "history.json").read_bytes())]
        by_k += [job | row for row in json.loads((folder / "breakdown.json").read_bytes())["by_k"]]
        users.append(np.load(folder / "per_user.npz")["recall@20"])
    jobs = pd.DataFrame(rows)
    board = jobs.groupby("lr")[["val/recall@20", "test/recall@20"]].agg(["mean", "std"])
    board = board.sort_values(("val/recall@20", "mean"), ascending=False)
    means = [np.mean([users[n] for n in jobs.index[jobs.lr == lr]], axis=0) for lr in board.index]
    board["p"] = [np.nan, *stats.ttest_rel(means[1:], means[:1], axis=1).pvalue]
    board.to_csv(output / "plain.csv")
    board.to_latex(output / "plain.tex")
    best = board.index[:20]
    lines = [(pd.DataFrame(by_k), "k", "recall"), (pd.DataFrame(curves), "epoch", "val/recall@20")]
    figures = [
        px.line(f[f.lr.isin(best)], x, y, color="lr", line_group="seed") for f, x, y in lines
    ]
    figures += [px.scatter(jobs, x, "val/recall@20") for x in ("lr", "time/to_best_s")]
    parts = [f.to_html(full_html=False, include_plotlyjs=f is figures[0]) for f in figures]
    (output / "plain.html").write_text(board.to_html() + "".join(parts), "utf-8")
