-- The mean time, in seconds, that a user takes to answer. A `message` event goes from its user to its item.
-- A turn is one person's messages in a row. The wait runs from the start of one turn to the start of the next.
WITH messages AS (
    SELECT event_id, user_id, unix_time, LEAST(user_id, item_id) AS lower_id, GREATEST(user_id, item_id) AS upper_id
    FROM user_events
    WHERE type = 'message'
),
ordered AS (
    SELECT *, LAG(user_id) OVER (PARTITION BY lower_id, upper_id ORDER BY unix_time, event_id) AS last_sender
    FROM messages
),
turns AS (
    SELECT
        user_id,
        unix_time - LAG(unix_time) OVER (PARTITION BY lower_id, upper_id ORDER BY unix_time, event_id) AS waited
    FROM ordered
    WHERE last_sender IS NULL OR last_sender <> user_id
)
SELECT user_id, AVG(waited) AS reply_seconds
FROM turns
WHERE waited IS NOT NULL
GROUP BY user_id
