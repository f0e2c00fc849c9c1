"""Training the retriever: its encoder, its adapter and its confidence."""
