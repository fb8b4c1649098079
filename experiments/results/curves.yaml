# Recall@20 and NDCG@20 on test, by epoch, as others have logged them.
- preset: lightgcn_gowalla
  changes: [model.num_layers=4, model.init=0.01, train.epochs=40]
  source: BARS benchmark
  points: {20: [0.1233, 0.1075], 40: [0.1384, 0.1196]}
- preset: lightgcn_yelp2018
  changes: [model.num_layers=4, model.init=0.01, train.epochs=40]
  source: BARS benchmark
  points: {20: [0.0417, 0.0340], 40: [0.0459, 0.0376]}
- preset: lightgcn_gowalla
  changes: [train.epochs=5]
  source: authors' PyTorch log
  points: {5: [0.1071, 0.0894]}
- preset: lightgcn_bsl_yelp2018
  changes: [train.epochs=2]
  source: authors' logs
  points: {1: [0.0633, 0.0521], 2: [0.0666, 0.0550]}
