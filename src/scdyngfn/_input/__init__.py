"""The one place that reads and checks what users hand over: AnnData, MuData, gene lists and edge tables."""
