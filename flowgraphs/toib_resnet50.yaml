# TOIB with the paper's network and settings: ResNet-50, 100 epochs. It needs the timm extra, and wants a GPU.
extends: toib_2user_rayleigh
vars: {dataset: cifar10}

blocks:
  encoder: {type: gaussian_encoder, shape: [$symbols, 2], backbone: timm/resnet50}
  task:    {type: cross_entropy}

train: {epochs: 100, batch: 128, lr: 1e-4, schedule: constant}
