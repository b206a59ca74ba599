FROM python:3.11-slim AS build

WORKDIR /source
COPY constraints.txt ./
RUN pip install --no-cache-dir --constraint constraints.txt uv
COPY pyproject.toml README.md LICENSE ./
COPY migrations migrations
COPY app app
RUN --mount=type=cache,target=/root/.cache/uv \
    uv build --wheel --build-constraint constraints.txt && uv venv /opt/restock && \
    uv pip install --python /opt/restock --link-mode copy --compile-bytecode --torch-backend cpu \
        --constraint constraints.txt dist/*.whl

FROM python:3.11-slim

# Numba reads its compiled code only from a folder that it can also write to.
ENV PATH=/opt/restock/bin:$PATH NUMBA_CACHE_DIR=/var/cache/numba
# LightGBM needs the system's OpenMP.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/* && \
    useradd --create-home --uid 1000 restock && install --directory --owner restock $NUMBA_CACHE_DIR
COPY --from=build /opt/restock /opt/restock
USER restock
WORKDIR /home/restock
RUN python -m app.core.warm_up

EXPOSE 8000
ENTRYPOINT ["restock"]
CMD ["serve", "--host", "0.0.0.0"]
