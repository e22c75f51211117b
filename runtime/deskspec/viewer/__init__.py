"""The pages on which a person watches a desktop (`live`) or steps through an episode (`replay`)."""
