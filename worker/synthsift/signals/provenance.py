"""What a file says about its own origin. Saying nothing means nothing."""

import mmap
from contextlib import suppress
from pathlib import Path

from synthsift.events import Claim, Provenance
from synthsift.settings.media import ProvenanceSettings
from synthsift.signals.provenance_blocks import blocks


def read_provenance(path: Path, settings: ProvenanceSettings) -> Provenance:
    with (
        suppress(Exception),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data,
    ):
        for block in blocks(data):
            if block.kind == "xmp" and b"/trainedAlgorithmicMedia" in block.data:
                return Provenance(declares="generated", claims=[Claim(source="iptc", declares="generated")])
    return Provenance(declares=None)
