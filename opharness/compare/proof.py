"""What a comparison shows about an op. One that an idle op would pass shows nothing."""

from enum import IntEnum


class Proof(IntEnum):
    """The greatest of several outputs' is that of them all."""

    NOTHING = 0  # no values were compared, or zeros are the answer and anything would pass
    ZEROS = 1  # they, or NaN and infinity alone, are the answer, and other values would fail
    TOO_FINE = 2  # zeros would pass, as the values are no larger than their rounding
    VALUES = 3  # zeros would fail
    TOO_LOOSE = 4  # zeros would pass by the suite's own choice, which no other output makes up for

    @property
    def is_vacuous(self) -> bool:
        return self in (Proof.TOO_FINE, Proof.TOO_LOOSE)
