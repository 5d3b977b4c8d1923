"""Where a corpus comes from when it is not a folder: its official archives, or a torchaudio data set."""

import logging
import shutil
import time
from pathlib import Path

import pooch
import requests

from lit_bwe.errors import UserError, unknown
from lit_bwe.progress import progress

logger = logging.getLogger(__name__)

PAUSES = (1, 2, 5, 15, 60)  # seconds before each further try, counted since bytes last arrived
# SHA-256 sums as torchaudio.datasets publishes them.
VCTK = "f96258be9fdc2cbff6559541aae7ea4f59df3fcaf5cf963aae5ca647357e359c"
LIBRISPEECH = {
    "dev-clean": "76f87d090650617fca0cac8f88b9416e0ebf80350acb97b343a85fa903728ab3",
    "dev-other": "12661c48e8c3fe1de2c1caa4c3e135193bfb1811584f11f569dd12645aa84365",
    "test-clean": "39fde525e59672dc6d1551919b1478f724438a95aa55f874b576be21967e6c23",
    "test-other": "d09c181bba5cf717b3dee7d4d592af11a3ee3a09e08ae025c5506f6ebe961c29",
    "train-clean-100": "d4ddd1d5a6ab303066f14971d768ee43278a5f2a0aa43dc716b0e64ecbbbf6e2",
    "train-clean-360": "146a56496217e96c14334a160df97fffedd6e0a04e66b9c5af0d40be3c792ecf",
    "train-other-500": "ddb22f27f96ec163645d53215559df6aa36515f26e01dd70798188350adcb6d2",
}
ARCTIC = {
    "aew": "645cb33c0f0b2ce41384fdd8d3db2c3f5fc15c1e688baeb74d2e08cab18ab406",
    "ahw": "024664adeb892809d646a3efd043625b46b5bfa3e6189b3500b2d0d59dfab06c",
    "aup": "2c55bc3050caa996758869126ad10cf42e1441212111db034b3a45189c18b6fc",
    "awb": "d74a950c9739a65f7bfc4dfa6187f2730fa03de5b8eb3f2da97a51b74df64d3c",
    "axb": "dd65c3d2907d1ee52f86e44f578319159e60f4bf722a9142be01161d84e330ff",
    "bdl": "26b91aaf48b2799b2956792b4632c2f926cd0542f402b5452d5adecb60942904",
    "clb": "3f16dc3f3b97955ea22623efb33b444341013fc660677b2e170efdcc959fa7c6",
    "eey": "8a0ee4e5acbd4b2f61a4fb947c1730ab3adcc9dc50b195981d99391d29928e8a",
    "fem": "3fcff629412b57233589cdb058f730594a62c4f3a75c20de14afe06621ef45e2",
    "gka": "dc82e7967cbd5eddbed33074b0699128dbd4482b41711916d58103707e38c67f",
    "jmk": "3a37c0e1dfc91e734fdbc88b562d9e2ebca621772402cdc693bbc9b09b211d73",
    "ksp": "8029cafce8296f9bed3022c44ef1e7953332b6bf6943c14b929f468122532717",
    "ljm": "b23993765cbf2b9e7bbc3c85b6c56eaf292ac81ee4bb887b638a24d104f921a0",
    "lnh": "4faf34d71aa7112813252fb20c5433e2fdd9a9de55a00701ffcbf05f24a5991a",
    "rms": "c6dc11235629c58441c071a7ba8a2d067903dfefbaabc4056d87da35b72ecda4",
    "rxr": "1fa4271c393e5998d200e56c102ff46fcfea169aaa2148ad9e9469616fbfdd9b",
    "slp": "54345ed55e45c23d419e9a823eef427f1cc93c83a710735ec667d068c916abf1",
    "slt": "7c173297916acf3cc7fcab2713be4c60b27312316765a90934651d367226b4ea",
}


def _librispeech(*parts: str) -> dict[str, str]:
    return {f"https://www.openslr.org/resources/12/{part}.tar.gz": LIBRISPEECH[part] for part in parts}


ARCHIVES = {
    "vctk": {"https://datashare.ed.ac.uk/bitstream/handle/10283/3443/VCTK-Corpus-0.92.zip": VCTK},
    "librispeech": _librispeech("train-clean-100", "dev-clean", "test-clean"),
    **{f"librispeech-{part}": _librispeech(part) for part in LIBRISPEECH},
    "arctic": {
        f"http://festvox.org/cmu_arctic/packed/cmu_us_{voice}_arctic.tar.bz2": checksum
        for voice, checksum in ARCTIC.items()
    },
}
TORCHAUDIO_SETS = ("CMUARCTIC", "LIBRISPEECH", "LIBRITTS", "LJSPEECH", "VCTK_092")


def archives(name: str) -> dict[str, str]:
    """The address and checksum of each archive of a corpus."""
    if name not in ARCHIVES:
        raise unknown("corpus", name, ARCHIVES)
    return ARCHIVES[name]


def download(name: str, root: Path) -> None:
    """Unpacks each archive into a folder of its own below `root`. A folder appears whole or not at all."""
    for url, checksum in archives(name).items():
        file = url.rpartition("/")[2]
        folder = root / file.removesuffix(".zip").partition(".tar")[0]
        if folder.exists():
            continue
        archive, partial = root / f".{file}", root / f".{folder.name}.partial"
        root.mkdir(parents=True, exist_ok=True)
        _fetch(url, archive)
        if pooch.file_hash(str(archive)) != checksum:
            archive.unlink()
            raise UserError(f"{url} does not match its published checksum; try again")
        shutil.rmtree(partial, ignore_errors=True)
        shutil.unpack_archive(archive, partial)
        partial.rename(folder)
        archive.unlink()


def _fetch(url: str, path: Path) -> None:
    """Goes on from what `path` holds, which pooch cannot do and an archive of 11 GB needs."""
    path.touch()
    failures = 0
    while True:
        size = path.stat().st_size
        try:
            return _append(url, path, size)
        except requests.RequestException as error:
            failures = 0 if path.stat().st_size > size else failures + 1
            refused = error.response is not None and error.response.status_code in (401, 403, 404, 410)
            if refused or failures == len(PAUSES):
                advice = "run this again to go on, or unpack it yourself and pass only --data.root"
                raise UserError(f"cannot fetch {url} ({error}); {advice}") from error
            logger.warning("the download of %s broke off; trying again", url)
            time.sleep(PAUSES[failures])


def _append(url: str, path: Path, size: int) -> None:
    headers = {"Range": f"bytes={size}-", "Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=60) as response:
        if response.status_code == requests.codes.range_not_satisfiable:  # it is whole already
            return
        response.raise_for_status()
        total = int(response.headers.get("Content-Length", 0)) or None
        mode = "ab" if response.status_code == requests.codes.partial_content else "wb"
        with path.open(mode) as file, progress(f"Fetching {path.name[1:]}", total) as advance:
            for chunk in response.iter_content(1 << 16):
                advance(file.write(chunk))


def torchaudio_files(dataset: object) -> tuple[Path, str]:
    """A data set's folder and the ending of its files' stems.

    We read the files ourselves, since torchaudio's loader needs TorchCodec and a system FFmpeg, and cannot seek.
    """
    if type(dataset).__name__ not in TORCHAUDIO_SETS:
        raise UserError(f"data.dataset must be one of torchaudio's {', '.join(TORCHAUDIO_SETS)}; or pass --data.root")
    return Path(vars(dataset)["_path"]), vars(dataset).get("_mic_id", "")
