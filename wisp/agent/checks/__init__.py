"""Check the model's reply against what its conversation really did.

The reply is split into statements. Each *reader* knows one kind of claim, such as "I edited the file", and looks for
its evidence in the record. A false alarm costs more than a miss, so a reader that is not sure says nothing.
"""
