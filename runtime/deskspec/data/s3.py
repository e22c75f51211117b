"""What is particular to Amazon S3: its error replies, and its limit on one upload."""

import re
from urllib.parse import urlsplit

from deskspec.generated import core, data_objects

TIMEOUT_CODE = "RequestTimeout"
_HOSTS = (".amazonaws.com", ".amazonaws.com.cn")  # Other stores with S3's API, such as MinIO, take larger uploads.
# The rest of a reply may quote the signature, so only a single word is taken from it.
_CODE = re.compile(rb"<Code>([A-Z][A-Za-z0-9.]{1,49})</Code>")
_HINTS = {
    "AccessDenied": "Check that the signer may do this, that the signature is in date, and the form's conditions.",
    "EntityTooLarge": "Send a smaller file, or raise the form's content-length-range.",
    "ExpiredToken": "The signer's temporary credentials have expired. Sign a new grant.",
    "InvalidAccessKeyId": "Sign with a key that the store knows.",
    "NoSuchBucket": "Check the bucket's name.",
    "NoSuchKey": "Check the object's key.",
    "PermanentRedirect": "Sign for the bucket's own region.",
    "SignatureDoesNotMatch": "Check the signer's secret, and give the grant each header that was signed.",
    "TemporaryRedirect": "Sign for the bucket's own region.",
}


def error_code(reply: bytes) -> str | None:
    found = _CODE.search(reply)
    return found[1].decode() if found else None


def hint_for(code: str | None) -> str | None:
    return _HINTS.get(code or "")


def check_upload_size(url: str, size: int) -> None:
    """Refuse a file that S3 is sure to refuse, before any of it is sent."""
    if size > data_objects.MAX_S3_UPLOAD_BYTES and _is_amazon(url):
        raise core.TransferTooLargeError(
            f"the file has {size} bytes; S3 takes at most {data_objects.MAX_S3_UPLOAD_BYTES} in one upload",
            hint="Split the file, or fetch it with the client's `download`.",
        )


def _is_amazon(url: str) -> bool:
    try:
        return (urlsplit(url).hostname or "").endswith(_HOSTS)
    except ValueError:
        return False
