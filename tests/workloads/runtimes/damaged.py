"""Damages its own frames for a while, in ways that it does not notice. For CPython 3.11 on."""

import ctypes
import sys
import time

FRAME_DATA_OFFSET, TEXT_LENGTH_OFFSET = 24, 16


def word_at(address):
    return ctypes.c_uint64.from_address(address)


def data_of(frame):
    return word_at(id(frame) + FRAME_DATA_OFFSET).value


def field_holding(frame, value):
    words = (word_at(data_of(frame) + 8 * index) for index in range(9))
    return next(word for word in words if word.value == value)


def spin():
    end = time.thread_time() + 0.15
    while time.thread_time() < end:
        sum(range(1000))


def spin_with(word, value):
    before, word.value = word.value, value
    spin()
    word.value = before


def cycle():
    frame = sys._getframe()
    spin_with(field_holding(frame, data_of(frame.f_back)), data_of(frame))


def wild_pointer():
    frame = sys._getframe()
    spin_with(field_holding(frame, data_of(frame.f_back)), 0x123456789AB0)


def not_code():
    frame = sys._getframe()
    spin_with(field_holding(frame, id(frame.f_code)), id(sys))


def huge_length():
    spin_with(word_at(id(huge_length.__code__.co_qualname) + TEXT_LENGTH_OFFSET), 1 << 30)


def long_name():
    def renamed():
        spin()

    renamed.__code__ = renamed.__code__.replace(co_qualname="\x1b;" + "\U0001f600" * (1 << 20))
    renamed()


def sound():
    spin()


globals()[sys.argv[1]]()
sound()
