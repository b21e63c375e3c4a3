# LCAL's full recipe: ResNet-50 fine-tuned for 15 epochs, open set. It needs a GPU, and has not been run.
# The optimiser follows SHOT. For VisDA-2017 use ResNet-101 and a tenth of both rates.
backbone:
  name: timm/resnet50.a1_in1k
  image_size: 224
  finetune: true
method:
  name: lcal
  options:
    neighbours: 15
    pseudo_label_weight: 0.3
    epochs: 15
    min_steps: 1
    batch_size: 64
    learning_rate: 0.01 # The backbone's is 0.001.
    weight_decay: 0.001
query:
  budget: 0.05
  rounds: 1
open_set:
  enabled: true
