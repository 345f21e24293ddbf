"""Keeps an HTTP request's rows inside the subtree to which its token is limited."""

import numpy as np

from collective_ai.runtime.names import SEPARATOR, in_subtree, split_name
from collective_services.sensor.naming.cache import cached_names
from collective_services.sensor.naming.samples import decode_sample
from collective_services.sensor.refusals import Reject
from collective_services.sensor.rows import Decoded


def confined(decoded: Decoded, root: str, subject: str) -> Decoded:
    """Rows of other rooms are refused. Metadata holds for every room, so it is left out."""
    if not root:
        return decoded
    frame = decoded.frame
    rooms = [rooms_of(name) for name in frame.names]
    strays = [next((r for r in each if not in_subtree(r, root)), None) for each in rooms]
    is_stray = np.array([each is not None for each in strays], bool)[frame.series]
    has_room = np.array([bool(each) for each in rooms], bool)[frame.series]
    rejects = decoded.rejects
    if count := int(is_stray.sum()):
        detail = f"the token is for {root}, and not for {strays[frame.series[is_stray.argmax()]]}"
        rejects = [Reject("forbidden", detail, subject, 0, b"", count), *rejects]
    return decoded._replace(frame=frame.select(has_room & ~is_stray), rejects=rejects)


@cached_names
def rooms_of(name: str) -> tuple[str, ...]:
    """Those of every series that a row of this name can change."""
    if SEPARATOR in name:
        return (split_name(name)[0],)
    sample = decode_sample(name)
    return sample.rooms() if sample else ()
