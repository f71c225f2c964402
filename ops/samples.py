"""Sample uploads, made from the two photos that scikit-learn ships."""

import shutil
from importlib.metadata import distribution
from pathlib import Path

import av
from PIL import Image

DECLARATION = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:Iptc4xmpExt="http://iptc.org/std/Iptc4xmpExt/2008-02-29/"
 Iptc4xmpExt:DigitalSourceType="http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia"/>
</rdf:RDF></x:xmpmeta>"""


def make_samples(folder: Path) -> list[Path]:
    """Both photos, a recompressed copy, a crop that is tagged as generated, and a two-second pan."""
    folder.mkdir(parents=True, exist_ok=True)
    photos = Path(str(distribution("scikit-learn").locate_file("sklearn/datasets/images")))
    for name in ("china.jpg", "flower.jpg"):
        shutil.copyfile(photos / name, folder / name)
    with Image.open(folder / "china.jpg") as china, Image.open(folder / "flower.jpg") as flower:
        china.save(folder / "china-reposted.jpg", quality=70)
        flower.crop((120, 40, 520, 400)).save(folder / "flower-tagged-as-ai.jpg", quality=90, xmp=DECLARATION)
        with av.open(folder / "china-pan.mp4", "w") as video:
            stream = video.add_stream("mpeg4", rate=12, width=480, height=360, bit_rate=1_500_000)
            for left in range(0, 144, 6):
                frame = av.VideoFrame.from_image(china.crop((left, 30, left + 480, 390)))
                video.mux(stream.encode(frame))
            video.mux(stream.encode())
    return sorted(folder.iterdir())
