"""When an event counts as having happened.

Counts decay from an event's time, so one dated 2099 would lead every list until then. To count it as happening on
arrival is not enough: in an import of old data, that one row would make all the others years old.
"""

import numpy as np

from nextpick.core.records import Event
from nextpick.core.times import DAY
from nextpick.state.arrays import Doubles

# A sender's clock may be a time zone ahead.
CLOCK_SLACK = DAY


def event_times(events: list[Event], newest: float) -> Doubles:
    """No later than their arrival. One dated far past that takes the time of the newest event before it, if any.

    `newest` is the latest time given to an earlier event, or minus infinity.
    """
    times = np.array([event.time if event.time <= event.received else np.nan for event in events], np.float64)
    start = 0
    for row in np.isnan(times).nonzero()[0].tolist():
        time = events[row].received
        if events[row].time - time > CLOCK_SLACK:
            newest, start = times[start:row].max(initial=newest), row
            time = time if newest == -np.inf else min(time, newest)
        times[row] = time
    return times
