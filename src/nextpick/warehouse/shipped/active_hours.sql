-- The hours of the day, in UTC, in which a user is usually active.
-- In the 90 days up to their last event, each hour of the day scores the days on which they did something in it.
-- An hour is usual if it scores at least half of what their best hour does.
WITH hours AS (
    SELECT DISTINCT user_id, CAST(FLOOR(unix_time / 3600) AS BIGINT) AS epoch_hour
    FROM user_events
    WHERE type <> 'impression' AND unix_time >= 0
),
aged AS (
    SELECT user_id, epoch_hour, MAX(epoch_hour) OVER (PARTITION BY user_id) AS newest FROM hours
),
scored AS (
    SELECT user_id, epoch_hour % 24 AS day_hour, COUNT(*) AS active_days
    FROM aged
    WHERE epoch_hour > newest - 90 * 24
    GROUP BY user_id, epoch_hour % 24
),
compared AS (
    SELECT user_id, day_hour, active_days, MAX(active_days) OVER (PARTITION BY user_id) AS best FROM scored
)
SELECT
    user_id,
    ARRAY_AGG(LPAD(CAST(day_hour AS STRING), 2, '0')) AS active_hours,
    MIN(CASE WHEN active_days = best THEN day_hour END) AS peak_hour
FROM compared
WHERE 2 * active_days >= best
GROUP BY user_id
