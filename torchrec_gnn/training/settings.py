"""The options of a run that belong to none of dataset, sampler, model and loss."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from torchrec_gnn.evaluation import METRICS
from torchrec_gnn.options import Count, Folder, Positive, Settings, Whole

Shrink = Annotated[Positive, Field(le=1)]

MIN_LR = 1e-6
MIN_STEPS_PER_EPOCH = 32
AUTO_BATCH_SIZES = (32, 2048)
AUTO_VALID_USERS, MAX_EXACT_SCORES = 10_000, 10**10


class TrainSettings(Settings):
    epochs: Whole = 1000
    """At most. 0 evaluates the model as it starts."""
    patience: Count | None = 10
    """Stop after this many evaluations in a row without a new best. None never stops early."""
    batch_size: Count | Literal["auto"] = "auto"
    lr: Positive = 1e-3
    warmup_epochs: Whole = 0
    """The learning rate rises from 0 to `lr` over these."""
    lr_decay: Shrink = 1.0
    """Multiplies the learning rate at each epoch after the first that follows the warm-up."""
    lr_cut: Shrink | None = None
    """If set, an evaluation that is no new best restores the best weights and multiplies the
    learning rate by this."""
    clip_norm: Positive | None = None
    """The longest that a step's whole gradient may be."""
    route: Literal["full", "sampled"] = "full"
    """Propagate over the whole graph at each step, or over a sample around the batch."""
    fanout: Count | None = 10
    """On the sampled route, the most neighbours of a node in a layer. None takes all."""
    hide_targets: bool = True
    """On the sampled route, leave the batch's own pairs out of the graph."""
    sparse_updates: bool | Literal["auto"] = "auto"
    """A step changes only the rows of the tables that it used. "auto" follows the route."""
    max_steps: Count | None = None
    """Per epoch, so that checkpoints and evaluations come sooner on a large graph."""
    init_from: Folder | None = None
    """A finished run to start from. Its users and items are matched by id."""
    resume: Folder | None = None
    """A run folder to continue from."""

    @property
    def updates_rows(self) -> bool:
        return self.route == "sampled" if self.sparse_updates == "auto" else self.sparse_updates

    @model_validator(mode="after")
    def _sampling_has_a_route(self) -> Self:
        for name in "fanout", "hide_targets":
            if (
                self.route == "full"
                and getattr(self, name) != type(self).model_fields[name].default
            ):
                raise ValueError(f"{name} has no effect without train.route=sampled")
        return self

    def learning_rate(self, epochs_done: float, cuts: int) -> float:
        """`epochs_done` counts the step about to be taken."""
        ramp = min(1.0, epochs_done / self.warmup_epochs) if self.warmup_epochs else 1.0
        decay = self.lr_decay ** max(0, math.ceil(epochs_done) - self.warmup_epochs - 1)
        return ramp * max(self.lr * decay * (self.lr_cut or 1) ** cuts, min(self.lr, MIN_LR))

    def rows_per_batch(self, rows_per_epoch: int, steps: int | None = None) -> int:
        """If automatic: what gives an epoch these `steps`, or else the papers' 2,048, halved while
        an epoch has too few steps to learn.
        """
        if self.batch_size != "auto":
            return self.batch_size
        if steps is not None:
            return max(2, math.ceil(rows_per_epoch / steps))
        smallest, size = AUTO_BATCH_SIZES
        while size > smallest and rows_per_epoch < size * MIN_STEPS_PER_EPOCH:
            size //= 2
        return size


class EvalSettings(Settings):
    ks: Annotated[list[Count], Field(min_length=1)] = Field(default=[10, 20, 50])
    monitor: str = "recall@20"
    """The metric that chooses the epoch, or several joined by + for their sum."""
    every: Count = 5
    """Epochs between evaluations. The last epoch is always evaluated."""
    every_epoch_from: Count | None = None
    item_to_item: bool = False
    """Also test how near each test item lies to a training item of the same user."""
    item_mrr_scale: Count = 1
    valid_users: Count | Literal["auto"] | None = "auto"
    """Choose by a fixed sample of this many users. None takes all, as "auto" does up to a size."""
    test_users: Count | None = None
    """The same for the test, which is then an estimate."""

    def users_to_validate(self, num_users: int, num_items: int) -> int | None:
        if self.valid_users != "auto":
            return self.valid_users
        return AUTO_VALID_USERS if num_users * num_items > MAX_EXACT_SCORES else None

    def is_due(self, epoch: int) -> bool:
        return epoch % self.every == 0 or epoch >= (self.every_epoch_from or math.inf)

    @field_validator("ks", mode="before")
    @classmethod
    def _one_or_many(cls, ks: Any) -> Any:
        return [ks] if isinstance(ks, int) else ks

    @field_validator("monitor")
    @classmethod
    def _any_case(cls, monitor: str) -> str:
        return monitor.lower()

    @model_validator(mode="after")
    def _monitor_is_evaluated(self) -> Self:
        evaluated = {f"{metric}@{k}" for metric in METRICS for k in self.ks}
        if not evaluated.issuperset(self.monitor.split("+")):
            raise ValueError(
                f"monitor={self.monitor} is not evaluated: it should be METRIC@K, with K in "
                f"eval.ks={self.ks} and METRIC one of {', '.join(METRICS)}"
            )
        return self


class WandbSettings(Settings):
    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    """Automatic mode follows W&B's own setting, and is otherwise online only when logged in."""
    project: Annotated[str, Field(pattern=r"^[^/\\,:#?%]+$", max_length=128)] | None = None
    entity: str | None = None
    group: str | None = None
    name: str | None = None
    tags: list[Annotated[str, Field(min_length=1, max_length=64)]] = Field(default=[])
    upload_model: bool = False
    """Upload `model.pt`, which holds the ids and interactions as well as the weights."""
    timeout_s: Positive = 15.0
    """How long to wait for the server at the start and at the end of a run."""
