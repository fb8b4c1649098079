# Recall@20 and NDCG@20 on the test split, at the epoch that was best on that split.
splits:  # users, items, training pairs, test pairs
  gowalla: [29858, 40981, 810128, 217242]
  yelp2018: [31668, 38048, 1237259, 324147]
  amazon_book: [52643, 91599, 2380730, 603378]
  amazon_cds: [43169, 35648, 604475, 172951]
  amazon_beauty: [7068, 3570, 60818, 18688]
  ml1m: [6022, 3043, 796244, 99455]
  citeulike_a: [3277, 16807, 16450, 161612]

# A job gets the first figure whose `when` it meets. Unless stated, the width is 64 and the
# negatives are uniform.
variants:
  - source: &lightgcn_paper LightGCN paper
    when: &lightgcn {model: LightGCN, loss: BPR, model.num_layers: 3, model.readout: mean, model.normalization: sqrt, model.layer_weights: null}
    figures: {gowalla: [0.1823, 0.1555], yelp2018: [0.0639, 0.0525], amazon_book: [0.0410, 0.0318]}
  - source: *lightgcn_paper
    when: {<<: *lightgcn, model.num_layers: 1}
    figures: {gowalla: [0.1755, 0.1492], yelp2018: [0.0631, 0.0515], amazon_book: [0.0384, 0.0298]}
  - source: *lightgcn_paper
    when: {<<: *lightgcn, model.num_layers: 2}
    figures: {gowalla: [0.1777, 0.1524], yelp2018: [0.0622, 0.0504], amazon_book: [0.0411, 0.0315]}
  - source: *lightgcn_paper
    when: {<<: *lightgcn, model.num_layers: 4}
    figures: {gowalla: [0.1830, 0.1550], yelp2018: [0.0649, 0.0530], amazon_book: [0.0406, 0.0313]}
  - source: *lightgcn_paper
    when: {<<: *lightgcn, model.normalization: left}
    figures: {gowalla: [0.1589, 0.1317], yelp2018: [0.0619, 0.0509], amazon_book: [0.0383, 0.0299]}
  - source: *lightgcn_paper
    when: {<<: *lightgcn, model.normalization: right}
    figures: {gowalla: [0.1420, 0.1156], yelp2018: [0.0521, 0.0401], amazon_book: [0.0252, 0.0196]}
  - source: *lightgcn_paper
    when: {<<: *lightgcn, model.normalization: l1}
    figures: {gowalla: [0.1590, 0.1319], yelp2018: [0.0573, 0.0465], amazon_book: [0.0361, 0.0275]}
  - source: *lightgcn_paper
    when: {<<: *lightgcn, model.normalization: l1_left}
    figures: {gowalla: [0.1724, 0.1414], yelp2018: [0.0630, 0.0511], amazon_book: [0.0419, 0.0320]}
  - source: *lightgcn_paper
    when: {<<: *lightgcn, model.normalization: l1_right}
    figures: {gowalla: [0.1578, 0.1348], yelp2018: [0.0587, 0.0477], amazon_book: [0.0334, 0.0259]}

  - source: *lightgcn_paper
    when: &ngcf {model: NGCF, loss: BPR, model.num_layers: 3, model.readout: concat, model.transform: true, model.activation: null}
    figures: {gowalla: [0.1569, 0.1327], yelp2018: [0.0579, 0.0477], amazon_book: [0.0337, 0.0261]}
  - source: *lightgcn_paper
    when: {<<: *ngcf, model.num_layers: 1}
    figures: {gowalla: [0.1556, 0.1315], yelp2018: [0.0543, 0.0442], amazon_book: [0.0313, 0.0241]}
  - source: *lightgcn_paper
    when: {<<: *ngcf, model.num_layers: 2}
    figures: {gowalla: [0.1547, 0.1307], yelp2018: [0.0566, 0.0465], amazon_book: [0.0330, 0.0254]}
  - source: *lightgcn_paper
    when: {<<: *ngcf, model.num_layers: 4}
    figures: {gowalla: [0.1570, 0.1327], yelp2018: [0.0566, 0.0461], amazon_book: [0.0344, 0.0263]}
  - source: *lightgcn_paper
    when: &ngcf_f {<<: *ngcf, model.num_layers: 2, model.readout: sum, model.transform: false}
    figures: {gowalla: [0.1686, 0.1439], amazon_book: [0.0368, 0.0283]}
  - source: *lightgcn_paper
    when: {<<: *ngcf_f, model.transform: true, model.activation: none}
    figures: {gowalla: [0.1536, 0.1295], amazon_book: [0.0336, 0.0258]}
  - source: *lightgcn_paper
    when: {<<: *ngcf_f, model.activation: none}
    figures: {gowalla: [0.1742, 0.1476], amazon_book: [0.0399, 0.0303]}

  - source: NGCF paper
    when: {model: SAGE, loss: BPR, model.num_layers: 2}
    figures: {gowalla: [0.1380, 0.1196], yelp2018: [0.0471, 0.0393], amazon_book: [0.0282, 0.0219]}
  - source: BARS benchmark
    when: {model: MF, loss: BPR, sampler.epoch: edge}
    figures: {gowalla: [0.1627, 0.1378], yelp2018: [0.0576, 0.0468], amazon_book: [0.0338, 0.0261]}
  - source: SELFRec
    when: {model: MF, loss: BPR, sampler.num_negatives: 1}
    figures: {yelp2018: [0.0543, 0.0445]}

  - source: &ultragcn_summary summary of the UltraGCN paper
    when: &ultragcn_base {model: UltraGCN, loss: UltraGCNLoss, loss.user_weight: 0, loss.item_weight: 0}
    figures: {gowalla: [0.1845, 0.1566], yelp2018: [0.0667, 0.0552], amazon_book: [0.0504, 0.0393]}
  - source: *ultragcn_summary
    when: {<<: *ultragcn_base, model.embedding_dim: 128}
    figures: {ml1m: [0.2671, 0.2539]}
  - source: &logs authors' logs
    when: &ultragcn {model: UltraGCN, loss: UltraGCNLoss, loss.user_weight: 0}
    unless: {loss.item_weight: 0}
    figures: {gowalla: [0.1864, 0.1581], yelp2018: [0.0681, 0.0558], amazon_book: [0.0681, 0.0556], amazon_cds: [0.1622, 0.1043]}
  - source: *logs
    when: {<<: *ultragcn, model.embedding_dim: 128}
    figures: {ml1m: [0.2787, 0.2642]}

  - source: *logs
    when: &simplex {model: SimpleX, loss: CCL}
    figures: {gowalla: [0.1872, 0.1557], yelp2018: [0.0701, 0.0575], amazon_book: [0.0583, 0.0468], amazon_cds: [0.1763, 0.1145], amazon_beauty: [0.1721, 0.1028], citeulike_a: [0.0269, 0.0828]}
  - source: *logs
    when: {<<: *simplex, model.embedding_dim: 128}
    figures: {ml1m: [0.2802, 0.2670]}
  - source: *logs
    when: {model: MF, loss: CCL}
    figures: {gowalla: [0.1837, 0.1493], yelp2018: [0.0698, 0.0572], amazon_book: [0.0559, 0.0447]}
  - source: summary of the SimpleX paper
    when: {model: LightGCN, loss: CCL}
    figures: {amazon_book: [0.0528, null]}

  - source: BARS benchmark
    when: {model: SGL, loss: BPR, model.augmentation: edge}
    figures: {yelp2018: [0.0675, 0.0555], amazon_book: [0.0478, 0.0379]}
  - source: SELFRec
    when: {model: SimGCL, loss: BPR}
    figures: {yelp2018: [0.0721, 0.0601]}
  - source: &simgcl_summary summary of the SimGCL paper
    when: {model: SimGCL, loss: BPR}
    figures: {amazon_book: [0.0515, 0.0414]}
  - source: SELFRec
    when: {model: XSimGCL, loss: BPR, model.num_layers: 3}
    figures: {yelp2018: [0.0723, 0.0604]}
  - source: *simgcl_summary
    when: {<<: *lightgcn, sampler: MixGCFSampler}
    figures: {yelp2018: [0.0713, 0.0589], amazon_book: [0.0485, 0.0378]}
  - source: SELFRec
    when: {model: LightGCN, loss: DirectAU}
    figures: {yelp2018: [0.0695, 0.0583]}

  - source: *logs
    when: &lightgcn_bsl {<<: *lightgcn, loss: BSL, sampler: InBatchSampler}
    figures: {yelp2018: [0.0744, 0.0617]}
  - source: *logs
    when: {<<: *lightgcn_bsl, model.num_layers: 1}
    figures: {gowalla: [0.1892, 0.1590]}
  - source: *logs
    when: {<<: *lightgcn_bsl, loss: SSM}
    figures: {yelp2018: [0.0736, 0.0612]}
  - source: *logs
    when: {<<: *lightgcn_bsl, loss: SSM, model.num_layers: 1}
    figures: {gowalla: [0.1874, 0.1571]}
  - source: *logs
    when: {model: MF, loss: BSL}
    figures: {gowalla: [0.1882, 0.1584], yelp2018: [0.0725, 0.0599]}
  - source: *logs
    when: {model: MF, loss: SSM}
    figures: {gowalla: [0.1759, 0.1395], yelp2018: [0.0721, 0.0592]}

  - source: BARS benchmark
    when: {model: ItemKNN}
    figures: {gowalla: [0.1570, 0.1214], yelp2018: [0.0639, 0.0531], amazon_book: [0.0736, 0.0606]}
  - source: BARS benchmark
    when: {model: EASE}
    figures: {gowalla: [0.1765, 0.1467], yelp2018: [0.0657, 0.0552], amazon_book: [0.0710, 0.0567]}
  - source: BARS benchmark
    when: {model: GFCF}
    figures: {gowalla: [0.1849, 0.1518], yelp2018: [0.0697, 0.0571], amazon_book: [0.0710, 0.0584]}
  - source: summary of the BSPM paper
    when: {model: BSPM}
    figures: {gowalla: [0.1920, 0.1597], yelp2018: [0.0720, 0.0593], amazon_book: [0.0733, 0.0610]}
  - source: authors' README
    when: {model: ChebyCF}
    figures: {gowalla: [0.1941, 0.1616], amazon_book: [0.0738, 0.0613]}
