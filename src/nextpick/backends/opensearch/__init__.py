"""OpenSearch, through the part of its API that Elasticsearch shares."""
