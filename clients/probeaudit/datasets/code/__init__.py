"""Labels the names in source code, by rule. One engine serves every language's query file."""

from probeaudit.datasets.code._labelling import LabelledCode, label_code

__all__ = ["LabelledCode", "label_code"]
