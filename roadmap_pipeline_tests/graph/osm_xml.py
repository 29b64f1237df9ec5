"""OpenStreetMap XML, written by hand."""


def osm(*elements):
    return '<osm version="0.6">' + "".join(elements) + "</osm>"


def node(number, lon, lat, **tags):
    return f'<node id="{number}" lon="{lon:.7f}" lat="{lat:.7f}">{_tags(tags)}</node>'


def way(number, nodes, **tags):
    return f'<way id="{number}">' + "".join(f'<nd ref="{ref}"/>' for ref in nodes) + f"{_tags(tags)}</way>"


def relation(number, members, **tags):
    """A restriction whose members, such as "w1 n2 w3", are from, via and to."""
    kinds = {"w": "way", "n": "node"}
    listed = "".join(
        f'<member type="{kinds[member[0]]}" ref="{member[1:]}" role="{role}"/>'
        for member, role in zip(members.split(), ("from", "via", "to"), strict=False)
    )
    return f'<relation id="{number}">{listed}{_tags({"type": "restriction"} | tags)}</relation>'


def _tags(tags):
    return "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())
