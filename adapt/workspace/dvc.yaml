# Written by `acclimate init`. Settings belong in params.yaml.
stages:
  fingerprint:
    desc: Notice an upgrade of Acclimate, and changes to the answers and the data.
    cmd: acclimate stage fingerprint
    always_changed: true
    outs:
      - artifacts/fingerprints/answers.txt: {cache: false}
      - artifacts/fingerprints/choice.txt: {cache: false}
      - artifacts/fingerprints/code.txt: {cache: false}
      - artifacts/fingerprints/data.txt: {cache: false}
      - artifacts/fingerprints/weights.txt: {cache: false}

  pull:
    desc: Find or download the data, and hash every example.
    cmd: acclimate stage pull
    params: [data]
    deps:
      - artifacts/fingerprints/code.txt
      - artifacts/fingerprints/data.txt
    outs:
      - artifacts/data/classes.json
      - artifacts/data/descriptions.json
      - artifacts/data/kind.txt
      - artifacts/data/source.json
      - artifacts/data/target.json
      - artifacts/data/test.json
      - artifacts/data/truth.json

  backbone:
    desc: Choose and fetch the backbone, and export it to ONNX, in int8 if that keeps the labels.
    cmd: acclimate stage backbone
    # It checks int8 on the images, yet does not depend on them: a new one must not void the cached features.
    params: [backbone.name, backbone.image_size, backbone.precision, backbone.finetune, device, data.source, data.target]
    deps:
      - artifacts/fingerprints/choice.txt
      - artifacts/fingerprints/code.txt
      - artifacts/fingerprints/weights.txt
      - artifacts/data/kind.txt
    outs:
      - artifacts/backbone
      - backbone.lock: {cache: false, persist: true}

  embed:
    desc: Compute the features that are not in the cache yet.
    cmd: acclimate stage embed
    deps:
      - artifacts/fingerprints/code.txt
      - artifacts/backbone
      - artifacts/data/source.json
      - artifacts/data/target.json
      - artifacts/data/test.json
    outs:
      - artifacts/features/source
      - artifacts/features/target
      - artifacts/features/test

  train_source:
    desc: Train the source model.
    cmd: acclimate stage train_source
    params: [seed, source_training, backbone.finetune, backbone.flip]
    deps:
      - artifacts/fingerprints/code.txt
      - artifacts/fingerprints/weights.txt
      - artifacts/backbone
      - artifacts/data/classes.json
      - artifacts/data/descriptions.json
      - artifacts/features/source
    outs:
      - artifacts/source_model

  adapt:
    desc: Run the rounds, or fit labels.csv and pick the next batch.
    cmd: acclimate stage adapt
    params: [seed, method, query, open_set, backbone.finetune, backbone.flip]
    deps:
      - artifacts/fingerprints/answers.txt
      - artifacts/fingerprints/code.txt
      - artifacts/backbone
      - artifacts/data/classes.json
      - artifacts/data/truth.json
      - artifacts/features/source
      - artifacts/features/target
      - artifacts/features/test
      - artifacts/source_model
      - labels.csv
    outs:
      - artifacts/adapted
      - reports/queries.csv
      # A person may be filling it in, so DVC must neither delete nor restore it.
      - reports/to_label.csv: {cache: false, persist: true}

  export:
    desc: Join the backbone and the head into one ONNX file.
    cmd: acclimate stage export
    deps:
      - artifacts/fingerprints/code.txt
      - artifacts/adapted
      - artifacts/backbone
    outs:
      - model_store/candidate/model.onnx

  evaluate:
    desc: Score the exported file beside source-only.
    cmd: acclimate stage evaluate
    deps:
      - artifacts/fingerprints/code.txt
      - artifacts/adapted
      - artifacts/data/truth.json
      - artifacts/features/target
      - artifacts/features/test
      - model_store/candidate/model.onnx
    outs:
      - artifacts/scores
      - reports/rounds.csv
    metrics:
      - reports/metrics.json

  report:
    desc: Write the report, and the labeling page of the next batch.
    cmd: acclimate stage report
    deps:
      - artifacts/fingerprints/code.txt
      - artifacts/adapted
      - artifacts/features/source
      - artifacts/features/target
      - artifacts/scores
      - reports/metrics.json
      - reports/rounds.csv
    outs:
      - reports/index.html: {cache: false}
      - reports/label.html: {cache: false}

  package:
    desc: Pack the model for TorchServe.
    cmd: acclimate stage package
    deps:
      - artifacts/fingerprints/code.txt
      - model_store/candidate/model.onnx
    outs:
      - model_store/candidate/classify.mar: {cache: false}
      - model_store/candidate/query.mar: {cache: false}

plots:
  - rounds:
      title: Percent against labels spent
      x: labels
      y:
        reports/rounds.csv: [accuracy, hos, estimate, called_unknown]
