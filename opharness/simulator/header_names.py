"""Expands cann/include/other_names.txt into headers."""


def forwarding_headers(listing: str) -> dict[str, bytes]:
    """The content of each listed name, by its path in the toolkit."""
    headers: dict[str, bytes] = {}
    target = ""
    for line in listing.splitlines():
        if line.startswith(" "):
            content = f"#include <{target}>\n".encode()
            headers |= {f"include/{name}": content for name in line.split()}
        elif not line.startswith("#"):
            target = line
    return headers
