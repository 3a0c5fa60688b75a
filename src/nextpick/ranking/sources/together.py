"""Items that share a basket with the user's."""

from nextpick.ranking.sources.source import along_links

TOGETHER = along_links("together", "Often bought with {title}", quota=5)
