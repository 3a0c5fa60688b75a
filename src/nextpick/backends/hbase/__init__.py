"""State, posts and item details in HBase, over its own RPC protocol, so that no gateway is needed."""
