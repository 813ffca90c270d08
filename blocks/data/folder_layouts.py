"""Finds which images a user's folder holds, and each one's split and class."""

from collections import Counter
from pathlib import Path

import PIL.Image

from linksim.blocks.data.contents import FILLERS, NO_CLASS, SPLIT_NAMES, splits_in, words_in
from linksim.blocks.data.image_files import FORMATS
from linksim.simulator.common.errors import LinkError
from linksim.simulator.common.user_files import files_under

Listing = dict[Path, str]  # Each image with its class.

_NOTES = {".txt", ".md", ".csv", ".json", ".xml", ".yaml", ".db", ".ini", ".log", ".html", ".py", ".identifier"}
_KINDS_OF_FILE = {"images", "imgs", "masks", "labels", "annotations", "hr", "lr", "gt"}
_TINY_IMAGENET_LABELS = "val_annotations.txt"


def list_images(root: Path) -> tuple[dict[str, Listing], list[Path]]:
    """By split, and the files that are neither images nor notes and lie in no class."""
    listed = {split: _listing(folder) for split, folder in _split_folders(_unwrapped(root)).items()}
    taken = {path for listing in listed.values() for path in listing}
    others = [path for path in _files_in(root) if path not in taken]
    if loose := list(filter(_is_picture, others)):
        raise LinkError(f"{loose[0]} lies beside the folders of the classes or splits. Move it into one, or away.")
    if len(labelled := {NO_CLASS not in listing.values(): split for split, listing in listed.items()}) > 1:
        raise LinkError(
            f"{root}: its {labelled[True]} images have classes, and its {labelled[False]} images have none. "
            "Sort those into a folder per class, or move that split away."
        )
    return listed, others


def _unwrapped(folder: Path) -> Path:
    """Unpacking often leaves a folder that holds only another."""
    while len(inner := _folders_in(folder)) == 1 and not splits_in(inner[0].name):
        if not _folders_in(inner[0]) and inner[0].name.lower() not in _KINDS_OF_FILE:
            break  # A class.
        folder = inner[0]
    return folder


def _split_folders(root: Path) -> dict[str, Path]:
    folders = _folders_in(root)
    named = {folder: splits for folder in folders if (splits := splits_in(folder.name))}
    # A bullet_train among many classes is a class.
    if not any(map(_is_only_a_split, named)) and 2 * len(named) < max(len(folders), 1):
        return {"train": root}
    found = {min(splits): folder for folder, splits in named.items() if len(splits) == 1}
    is_for_testing = "test" in found and (len(found) == 1 or all(map(_is_only_a_split, named)))
    if len(found) < len(folders) or not ("train" in found or is_for_testing):
        raise LinkError(
            f"{root} holds {_names(folders)}, which could be splits or classes. Keep a folder train, and at most one "
            "each of val and test. Where nothing trains, a folder test will do. "
            "If they are classes, move them all into a folder train."
        )
    if "test" in found and "train" in found and not _files_in(found["train"]):
        del found["train"]
    return found


def _listing(folder: Path) -> Listing:
    if len(inner := _folders_in(folder)) == 1 and inner[0].name == folder.name:
        folder = inner[0]
    if (table := folder / _TINY_IMAGENET_LABELS).is_file() and [*_folders_in(folder)] == [folder / "images"]:
        return _annotated(folder / "images", table)
    if not (classes := _folders_in(folder := _unwrapped(folder))):
        if not any(map(_is_picture, files := _files_in(folder))):
            raise LinkError(f"{folder} holds no images, only {_names(files_under(folder)) or 'hidden files, if any'}.")
        return dict.fromkeys(files, NO_CLASS)
    if kinds := [path for path in classes if path.name.lower() in _KINDS_OF_FILE]:
        raise LinkError(
            f"{folder} holds {_names(classes)}, and {kinds[0].name} seems to be no class. "
            "Name the folder that holds the images, or rename it if it is a class."
        )
    images = {path: _files_in(path) for path in classes}
    if empty := [path for path in classes if not images[path]]:
        raise LinkError(f"{empty[0]} holds no images. Fill or remove it.")
    _require_no_deeper_classes(images)
    return {path: owner.name for owner, paths in images.items() for path in paths}


def _require_no_deeper_classes(images: dict[Path, list[Path]]) -> None:
    """A class may have folders, unless they look like the true splits or classes."""
    inner = {owner: {path.parent.relative_to(owner) for path in paths} for owner, paths in images.items()}
    uses = Counter(folder for folders in inner.values() for folder in folders)
    for owner, folders in inner.items():
        for folder in sorted(folders - {Path()}):
            if _is_only_a_split(Path(folder.parts[0])) or (len(folders) > 1 and uses[folder] > 1):
                raise LinkError(
                    f"{owner} would be one class, but {owner / folder} looks like a class or a split of its own. "
                    "Arrange the images as CLASS/IMAGE, alone or under train, val and test."
                )


def _annotated(folder: Path, table: Path) -> Listing:
    rows = (line.split() for line in table.read_text("utf-8-sig", "replace").splitlines())
    classes = {folder / row[0]: row[1] for row in rows if len(row) > 1}
    if not classes or (odd := classes.keys() ^ set(_files_in(folder))):
        raise LinkError(
            f"{table} and {folder} do not list the same images" + (f": see {min(odd)}." if classes else ".")
        )
    return dict(sorted(classes.items()))


def _is_only_a_split(folder: Path) -> bool:
    words = [word for word in words_in(folder.name) if word not in FILLERS | {"data", "images"}]
    return len(words) == 1 and words[0] in SPLIT_NAMES


def _is_picture(path: Path) -> bool:
    return PIL.Image.registered_extensions().get(path.suffix.lower()) in FORMATS


def _folders_in(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if path.is_dir() and not path.name.startswith((".", "__"))]


def _files_in(folder: Path) -> list[Path]:
    return [path for path in files_under(folder) if not _is_a_note(path)]


def _is_a_note(path: Path) -> bool:
    return path.suffix.lower() in _NOTES or path.name.upper() in ("ICON\r", "README", "LICENSE", "COPYING")


def _names(paths: list[Path]) -> str:
    return ", ".join(path.name for path in paths[:8]) + (", ..." if paths[8:] else "")
