"""Sends the .gz copy of a file where there is one, as nginx's `gzip_static` does."""

from contextlib import suppress

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope


class CompressedFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        if "gzip" in Headers(scope=scope).get("accept-encoding", ""):
            with suppress(HTTPException):
                response = await super().get_response(f"{path}.gz", scope)
                response.headers.update({"Content-Encoding": "gzip", "Vary": "Accept-Encoding"})
                return response
        return await super().get_response(path, scope)
