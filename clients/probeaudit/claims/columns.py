"""The names of a probe study's evidence columns. Surface families name their own."""

FILE = "predictions.csv"

ID = "id"
GROUP = "group"
LABEL = "label"
PROBE = "probe"
FOLD = "fold"
PERMUTED = "permuted"
LAYER_0 = "layer_0"
CONTROL_LABEL = "control_label"
CONTROL = "control"
SURFACE = "surface"
SURFACE_TO_SITE = "surface_to_site"


def repeat(number: int) -> str:
    """The probe under a further seed, counted from 1."""
    return f"probe_repeat_{number}"


CONTROL_DRAWS = 7


def control_draw(number: int) -> tuple[str, str]:
    """The labels and the predictions of a further draw of the control task, counted from 1."""
    return f"control_label_{number}", f"control_{number}"
