# SDM's full recipe: ResNet-50 fine-tuned for 40 epochs, closed set. It needs a GPU, and has not been run.
# The weights are timm's, from a later ImageNet training recipe than the paper's backbone.
backbone:
  name: timm/resnet50.a1_in1k
  image_size: 224
  finetune: true
  flip: false
method:
  name: sdm
  options:
    variant: released
    margin: 1.0
    epochs: 40
    first_selection: 10
    selection_interval: 2
    min_steps: 1
    batch_size: 72
    learning_rate: 0.1 # The backbone's is 0.01.
query:
  budget: 0.05
  rounds: 5
open_set:
  enabled: false
