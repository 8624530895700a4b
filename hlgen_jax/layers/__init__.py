"""The equations that model families share. `ops` has what a backend needs to run them.

Masks are explicit and `True` means unpadded. Arrays are float32; only the operands of large matrix
products drop to the compute `dtype`. The axes in signatures are:

    batch      documents              word       a document's words, padded
    sentence   a document's sentences target     a headline's tokens, with the end token
    beam       hypotheses             vocab      entries of a vocabulary
    lane       rows of packed text    time       positions along a lane
    direction  forward, backward      distinct   the different words of a batch
    step       of the wavefront       unit       the spatial GRU's state
    frontier   a step of the Tree-LSTM slot      a node's index in its frontier
    position   a word or a node       row        a flat list of targets or hypotheses
    context    the last C tokens      query      a document's targets, or its hypotheses
    mention    a document's names     group      its sentences, then its mentions
    head       attention heads        node       a graph's or a tree's nodes

Other names, such as dim, hidden, embedding and gates, are the widths of vectors.
"""
