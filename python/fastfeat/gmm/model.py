"""A Kaldi acoustic model, as in final.mdl: the transitions, and a mixture for each pdf."""

from typing import NamedTuple

from fastfeat._base.errors import InputError
from fastfeat.gmm.composer import Composer
from fastfeat.gmm.mixtures import Mixtures, read_mixtures, write_mixtures
from fastfeat.gmm.parser import Parser
from fastfeat.gmm.transitions import Transitions, read_transitions, write_transitions


class Model(NamedTuple):
    transitions: Transitions
    mixtures: Mixtures


def read_model(parser: Parser) -> Model:
    transitions, mixtures = read_transitions(parser), read_mixtures(parser)
    pdfs = [pdf for state in transitions.states for pdf in (state.entry_pdf, state.loop_pdf)]
    if min(pdfs) < 0 or max(pdfs) >= mixtures.num_pdfs:
        raise InputError(f"The model's states use pdf {max(pdfs)}, but it has {mixtures.num_pdfs}.")
    return Model(transitions, mixtures)


def write_model(out: Composer, model: Model) -> None:
    write_transitions(out, model.transitions)
    write_mixtures(out, model.mixtures)
