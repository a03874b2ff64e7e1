# One image, for x86-64 and 64-bit ARM, runs the Home Assistant add-on, `wyoming` and `serve`.
FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE NOTICE ./
COPY src src
RUN python -m venv /opt/voxveil \
    && /opt/voxveil/bin/pip install --no-cache-dir --only-binary :all: ".[postgres,wyoming]"

FROM python:3.13-slim
COPY --from=build /opt/voxveil /opt/voxveil
ENV PATH=/opt/voxveil/bin:$PATH \
    VOXVEIL_HOME=/data/home \
    VOXVEIL_KEYS=/keys \
    XDG_CACHE_HOME=/data/cache
VOLUME ["/data", "/keys"]
EXPOSE 8000 10301 10302
ENTRYPOINT ["voxveil"]
CMD ["addon"]
