"""Errors as values, so that one request or item fails alone. TorchServe would fail its whole batch."""

import logging
from collections.abc import Callable
from http import HTTPStatus
from typing import ParamSpec, TypeVar

from serve.errors import InputError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

logger = logging.getLogger(__name__)


class RequestError(InputError):
    """A refusal that has a more exact status than 400."""

    def __init__(self, message: str, status: HTTPStatus) -> None:
        super().__init__(message)
        self.status = status


def too_large(message: str) -> RequestError:
    return RequestError(message, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)


def status_of(error: InputError) -> HTTPStatus:
    return error.status if isinstance(error, RequestError) else HTTPStatus.BAD_REQUEST


def attempt(
    work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result | InputError:
    try:
        return work(*args, **kwargs)
    except InputError as error:
        # A new one, since a traceback would keep the request's bytes alive.
        return RequestError(str(error), status_of(error))
    except Exception:
        logger.exception("A request failed")
        return RequestError("the server failed; its log has the cause", HTTPStatus.INTERNAL_SERVER_ERROR)
