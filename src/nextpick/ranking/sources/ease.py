"""Items that a linear model of the whole catalog expects beside the user's."""

from nextpick.ranking.sources.source import along_links

EASE = along_links("ease", quota=25)
