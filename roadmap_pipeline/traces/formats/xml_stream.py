"""Stream the elements of an XML file, without expanding entities."""

from collections.abc import Iterator

from lxml import etree

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces.archives import Member

NO_ENTITIES = "it declares XML entities, which are never expanded. Remove its DOCTYPE."


def elements_of(member: Member, *names: str) -> Iterator[etree._Element]:
    """The elements with the given names in any namespace. libxml2 stops at 256 levels and 10 MB of text."""
    if b"<!ENTITY" in member.head:
        raise InputError(NO_ENTITIES)
    member.stream.seek(len(member.head) - len(member.head.lstrip()))
    tags = [f"{{*}}{name}" for name in names]
    parser = etree.iterparse(
        member.stream,
        tag=tags,
        resolve_entities=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        for count, (_, element) in enumerate(parser):
            dtd = None if count else element.getroottree().docinfo.internalDTD
            if dtd is not None and dtd.entities():
                raise InputError(NO_ENTITIES)
            yield element
    except etree.XMLSyntaxError as error:
        raise InputError(
            f"its XML is damaged, cut short or past a limit ({error.msg}). Export it again."
        ) from error


def local_name(element: etree._Element) -> str:
    return str(element.tag).rpartition("}")[2]
