"""report.html: one file, with no script and nothing to fetch."""

import jinja2

from probeaudit.claims import phrases
from probeaudit.v1.claim_pb2 import Kind, Outcome, Registration
from probeaudit.v1.model_pb2 import Dtype
from probeaudit.v1.result_pb2 import Findings
from probeaudit.v1.study_pb2 import IntervalMethod


def render_page(findings: Findings) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("probeaudit.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(
        kind=lambda number: phrases.short_name(Kind.Name(number)),
        outcome=lambda number: phrases.short_name(Outcome.Name(number)),
        registration=lambda number: phrases.short_name(Registration.Name(number)).lower(),
        dtype=lambda number: phrases.short_name(Dtype.Name(number)).lower(),
        method=lambda number: IntervalMethod.Name(number).rpartition("_")[2].lower(),
        metric=phrases.METRIC_NAMES.get,
        limits=phrases.limits,
        score="{:.3f}".format,
        signed="{:+.3f}".format,
        thousands="{:,}".format,
    )
    return pages.get_template("report.html").render(
        findings=findings, warnings=phrases.shared_limits(findings.claims)
    )
