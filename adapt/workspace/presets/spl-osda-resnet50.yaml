# SPL-OSDA's full recipe: ResNet-50 fine-tuned for 20 epochs, no labels. It needs a GPU, and has not been run.
# The weights are timm's, from a later ImageNet training recipe than the paper's backbone.
# The schedule and the learning rate are those of CMU's code, and the loss weights are guesses.
backbone:
  name: timm/resnet50.a1_in1k
  image_size: 224
  finetune: true
method:
  name: spl-osda
  options:
    heads: 5
    pace: 0.5
    source_share: 0.5
    adversarial_weight: 1.0
    nuclear_weight: 1.0
    epochs: 20
    steps: 1000
    batch_size: 48 # The paper takes 72 for Office-Home.
    learning_rate: 0.01 # The backbone's is 0.001.
    weight_decay: 0.0005
query:
  budget: 0
open_set:
  enabled: true
