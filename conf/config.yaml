# Each entry may overrule those above it, and the command line overrules them all.
defaults:
  - _self_
  - dataset: demo
  - sampler: uniform
  - loss: bpr
  - model: hybrid
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: stderr

data_root: null  # where named data sets are, or are downloaded to; null is the user's cache
protocol: auto  # final for your own log outside a sweep, else validation; or refit or paper
seed: 0
device: auto
trust: false  # let train.resume import that run's classes from outside this package

train:
  epochs: 1000
  patience: 10  # evaluations without a new best; null never stops early
  batch_size: auto  # 2048, less on small data, or what the loss asks for
  lr: ???  # comes with the loss
  warmup_epochs: 0
  lr_decay: 1.0  # per epoch
  lr_cut: null  # if set, a failed evaluation restores the best weights and multiplies lr by this
  clip_norm: null
  route: full  # or sampled, whose steps cost the same on any size of graph
  fanout: 10  # when sampled: the most neighbours of a node in a layer; null takes all
  hide_targets: true  # when sampled: leave the batch's own pairs out of the graph
  sparse_updates: auto  # change only the rows that a step used; auto does when sampled
  max_steps: null  # per epoch
  init_from: null  # a finished run to start from, matched by id
  resume: null

suggested:  # by the loss, to the sampler and the model
  num_negatives: 1
  num_shared: 500
  last_relu: true  # false where the loss needs scores below zero

eval:
  ks: [10, 20, 50]
  monitor: recall@20
  every: 5
  every_epoch_from: null
  item_to_item: false
  item_mrr_scale: 1
  valid_users: auto  # a fixed sample to choose by; auto is 10,000 on a large graph, null all
  test_users: null  # the same for the test

wandb:
  mode: auto  # auto, online, offline or disabled
  project: null
  entity: null
  group: null
  name: null
  tags: []
  upload_model: false
  timeout_s: 15

hydra:
  # Microseconds keep commands that start together apart.
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  # Hydra would write into the folder before the job can check that it holds no finished run.
  output_subdir: null
  callbacks:
    sweep:
      _target_: torchrec_gnn.cli.sweeps.Sweep
  job:
    name: train
  help:
    app_name: torchrec-gnn train
    template: |
      usage: torchrec-gnn train [-m] [GROUP=OPTION ...] [KEY=VALUE ...]

      Trains and tests a model. With -m, every combination of comma-separated values is a job.

        torchrec-gnn train model=lightgcn dataset=gowalla model.num_layers=2
        torchrec-gnn train dataset=file dataset.path=log.csv hydra.run.dir=runs/mine
        torchrec-gnn train -m model=mf,lightgcn seed=0,1,2
        torchrec-gnn train train.resume=runs/mine

      Groups:

      $APP_CONFIG_GROUPS
      Keys, with their values for the options given:

      $CONFIG
      Hydra's own flags: --hydra-help
