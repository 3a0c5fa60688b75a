/*
 * nextpick's Thrift service. Use the binary protocol, over a framed or a buffered transport.
 *
 * The first argument of every call is a server key, an admin key or an app's access token.
 * Times are ISO 8601 text. A `count` of 0 means the default.
 */

namespace * nextpick_thrift

enum Cause {
  INVALID = 1,
  UNAUTHENTICATED = 2,
  FORBIDDEN = 3,
  NOT_FOUND = 4,
  CONFLICT = 5,
  TOO_LARGE = 6,
  RATE_LIMITED = 7,
  /** Storage cannot be used just now. The same call may work later. */
  UNAVAILABLE = 8,
  /** A fault in nextpick. The server's log says where. */
  INTERNAL = 9,
}

exception Problem {
  /** Not named "cause", which Java's exceptions already have. */
  1: Cause kind,
  /** The place, the cause and the cure. */
  2: string detail,
  /** Seconds. Set when a later try may work. */
  3: optional i32 retry_after,
}

struct Reader {
  1: string id,
  2: bool disabled,
  /** With none, the reader gets every source. */
  3: list<string> subscriptions,
  /** Subscriptions that no source or post has as its name. */
  4: list<string> unknown_sources,
  /** How many of the texts that they wrote are kept. */
  5: i32 texts,
  6: optional string linked_feed,
  7: optional string linked_feed_error,
}

/** A post from a crawler of your own. */
struct IncomingPost {
  /** Tells it from the other posts of its source. Unset, its url does. */
  1: optional string guid,
  2: optional string title,
  /** Plain text. Give this or `html`, which is sanitised. */
  3: optional string text,
  4: optional string html,
  5: optional string url,
  6: optional string published,
  7: optional string author,
  8: optional list<string> categories,
}

struct PostsTaken {
  1: i32 added,
  2: i32 updated,
  /** Stored, dropped or deleted before. */
  3: i32 known,
  /** By reason. */
  4: map<string, i32> dropped,
}

struct Post {
  1: string id,
  2: double score,
  3: string reason,
  4: optional string title,
  5: optional string source,
  6: optional string url,
  7: optional string published,
  8: optional string text,
}

struct Posts {
  /** Send it back as an event's `recommendation`. */
  1: string id,
  2: list<Post> items,
  3: optional string cursor,
  4: bool fallback,
  5: optional string note,
}

struct SourcePost {
  1: string id,
  2: optional string published,
  3: optional string title,
  4: optional string url,
  5: optional string author,
  6: optional string text,
}

struct SourcePage {
  1: list<SourcePost> items,
  /** Unset on the last page. */
  2: optional string cursor,
  /** "hbase" or "catalog". The items are the same. */
  3: string read_from,
}

struct HistoryEntry {
  1: string id,
  2: string time,
  3: optional string title,
  4: optional string source,
  5: optional string url,
  6: bool favorite,
  7: bool disliked,
  8: optional double rating,
}

struct HistoryPage {
  1: list<HistoryEntry> items,
  /** Unset on the last page. */
  2: optional string cursor,
}

/** As in POST /v1/events. */
struct Event {
  1: string type,
  2: string user,
  3: string item,
  4: optional string time,
  5: optional double value,
  6: optional double price,
  7: optional string basket,
  /** Sending the same id again changes nothing. */
  8: optional string id,
  9: optional string recommendation,
  10: optional string text,
}

struct EventsAccepted {
  1: i32 accepted,
  2: i32 duplicates,
}

/** As in POST /v1/recommend. A field whose name ends in _json holds a JSON object. */
struct Request {
  1: optional string user,
  2: optional string scenario,
  3: optional list<string> items,
  4: optional i32 count,
  5: optional string cursor,
  6: optional string filter,
  7: optional string score,
  8: optional string function_score_json,
  9: optional string params_json,
  10: optional list<string> fields,
  11: optional bool explain,
  12: optional string now,
  13: optional list<string> exclude,
}

struct Recommendation {
  1: string id,
  2: double score,
  3: string reason,
  4: optional string fields_json,
  5: optional double predicted_rating,
  6: optional string explanation_json,
}

struct Answer {
  1: string id,
  2: list<Recommendation> items,
  3: optional string cursor,
  4: bool fallback,
  5: optional string note,
}

service Nextpick {
  /** Safe to repeat. A known user keeps their data, and gains these subscriptions. */
  Reader register_reader(1: string key, 2: string reader, 3: list<string> subscriptions) throws (1: Problem problem),

  Reader get_reader(1: string key, 2: string reader) throws (1: Problem problem),

  /** Starts their interests from texts that they wrote (newest first), a feed of their own, or both. */
  Reader link_account(1: string key, 2: string reader, 3: list<string> texts, 4: string feed)
    throws (1: Problem problem),

  /** Removes the linked feed and all their texts. */
  Reader unlink_account(1: string key, 2: string reader) throws (1: Problem problem),

  Reader activate(1: string key, 2: string reader) throws (1: Problem problem),

  /** Their answers are empty until they are activated. Their data stays. */
  Reader disable(1: string key, 2: string reader) throws (1: Problem problem),

  Reader subscribe(1: string key, 2: string reader, 3: list<string> sources) throws (1: Problem problem),

  Reader unsubscribe(1: string key, 2: string reader, 3: list<string> sources) throws (1: Problem problem),

  /** Screens and stores posts. Sending one again updates it. */
  PostsTaken add_posts(1: string key, 2: string source, 3: list<IncomingPost> posts) throws (1: Problem problem),

  /** The reader's next stories, best first. None is served twice, here or over HTTP. */
  Posts receive_posts(1: string key, 2: string reader, 3: i32 count) throws (1: Problem problem),

  /** The newest unread posts of the reader's sources. This is a listing, so asking again gives the same. */
  Posts new_posts(1: string key, 2: string reader, 3: i32 count, 4: string cursor) throws (1: Problem problem),

  /** One source's available posts, newest first, and the same for everyone. */
  SourcePage source_posts(1: string key, 2: string source, 3: i32 count, 4: string cursor) throws (1: Problem problem),

  HistoryPage history(1: string key, 2: string reader, 3: i32 count, 4: string cursor) throws (1: Problem problem),

  HistoryPage favorites(1: string key, 2: string reader, 3: i32 count, 4: string cursor) throws (1: Problem problem),

  /** A new rating replaces the old. */
  void rate(1: string key, 2: string reader, 3: string item, 4: double rating) throws (1: Problem problem),

  void favorite(1: string key, 2: string reader, 3: string item) throws (1: Problem problem),

  void unfavorite(1: string key, 2: string reader, 3: string item) throws (1: Problem problem),

  /** One bad event refuses the list. */
  EventsAccepted track(1: string key, 2: list<Event> events) throws (1: Problem problem),

  Answer recommend(1: string key, 2: Request request) throws (1: Problem problem),
}
