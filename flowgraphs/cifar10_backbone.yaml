# A CIFAR-10 classifier without a channel. Its backbone is the one that linksim ships.
blocks:
  source:     {type: dataset, name: cifar10}
  classifier: {type: classifier, of: source, backbone: conv, widths: [64, 256, 256]}
  task:       {type: cross_entropy, smoothing: 0.2}
  accuracy:   {type: accuracy}

connect:
  - source.image -> classifier
  - classifier, source.label -> task
  - classifier, source.label -> accuracy

train: {epochs: 13, batch: 400, lr: 4e-3, filter_lr: 0.11}
evaluate: {split: validation}
