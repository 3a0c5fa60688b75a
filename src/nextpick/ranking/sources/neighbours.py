"""Items that the same people liked."""

from nextpick.ranking.sources.source import along_links

NEIGHBOURS = along_links("neighbours", quota=15)
ADJUSTED_COSINE = along_links("adjusted-cosine")
PEARSON = along_links("pearson")
