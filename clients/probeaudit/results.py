"""A study's result, and its folder: claims.json, report.html and the evidence."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from google.protobuf import json_format

from probeaudit.claims.records import FORMAT_VERSION, runs_of
from probeaudit.claims.verification import as_dict, discrepancies
from probeaudit.errors import InputError
from probeaudit.report.page import render_page
from probeaudit.v1.claim_pb2 import Claim
from probeaudit.v1.result_pb2 import Findings

CLAIMS_FILE = "claims.json"
REPORT_FILE = "report.html"


@dataclass(frozen=True, repr=False)
class Result:
    findings: Findings
    evidence: Mapping[str, bytes]
    """Each evidence file's content, by name."""

    @property
    def claims(self) -> Sequence[Claim]:
        return self.findings.claims

    def verify(self) -> list[str]:
        """Recomputes each record from the evidence. Returns what differs: nothing, if all is well."""
        return list(discrepancies(self.findings, self.evidence))

    def to_json(self) -> str:
        """The content of claims.json."""
        return json.dumps(as_dict(self.findings), indent=2, ensure_ascii=False) + "\n"

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the result folder, in place of any earlier result there."""
        files = {
            **self.evidence,
            REPORT_FILE: render_page(self.findings).encode(),
            CLAIMS_FILE: self.to_json().encode(),
        }
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
            for name, content in files.items():
                _inside(folder, name).write_bytes(content)
        except OSError as error:
            raise InputError(
                f"cannot write {error.filename}: {error.strerror}. Choose another folder."
            ) from None

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Result":
        """Reads a result folder. An evidence file that is missing is left for `verify` to report."""
        path = Path(folder) / CLAIMS_FILE
        try:
            fields = json.loads(path.read_bytes())
            if not isinstance(fields, dict) or not isinstance(fields.get("format_version"), int):
                raise ValueError("it has no format_version")
            if fields["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer probeaudit. Upgrade this one.")
            findings = json_format.ParseDict(fields, Findings())
        except OSError as error:
            raise InputError(
                f"cannot read {path}: {error.strerror}. Name the folder that a run wrote."
            ) from None
        except (ValueError, json_format.ParseError) as error:
            raise InputError(f"{path} is not as probeaudit wrote it: {str(error).splitlines()[0]}") from None
        names = [run.provenance.evidence for run in runs_of(findings)]
        names += [run.probe_file for run in findings.probe_runs if run.probe_file]
        paths = [_inside(folder, name) for name in names]
        return cls(findings, {path.name: path.read_bytes() for path in paths if path.is_file()})

    def __repr__(self) -> str:
        return "\n".join(claim.statement for claim in self.claims)


def _inside(folder: str | os.PathLike[str], name: str) -> Path:
    """The names come from a server or from someone else's claims.json."""
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"the result names the file {name!r}, which is not in its folder")
    return Path(folder) / name
