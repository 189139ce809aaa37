"""What became of each binding and statement, from one end of a trace to the other.

`census` lists the nodes of one module, `links` joins those of two, `threads` follows the links
through every step, and `history` puts what it finds into words.
"""
