title: The price of int8
notes: >-
  [`auto`](../methods/auto.md) on the features of the [int8 graph](../onnx.md#int8) and of the fp32 one. Each model is
  fitted and scored on its own graph's features, as in a workspace. The study never falls back to fp32.
method: auto

tables:
  - source_only: false
    per_task: true
    columns:
      - {title: Closed, suite: office31}
      - {title: Open, suite: office31-open}
    rows:
      - {title: "SigLIP-B, fp32", backbone: google/siglip-base-patch16-224}
      - {title: "SigLIP-B, int8", backbone: google/siglip-base-patch16-224, precision: int8}
      - {title: "DINOv2-S, fp32"}
      - {title: "DINOv2-S, int8", precision: int8}
      - {title: "ResNet-50, fp32", backbone: timm/resnet50.a1_in1k}
      - {title: "ResNet-50, int8", backbone: timm/resnet50.a1_in1k, precision: int8}
