FROM python:3.11-slim

# Numba reads its compiled code only from a folder that it can also write to.
ENV NUMBA_CACHE_DIR=/var/cache/numba
WORKDIR /opt/restock
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY scripts/install scripts/
COPY migrations migrations
COPY app app
RUN --mount=type=cache,target=/root/.cache/pip scripts/install

RUN useradd --create-home --uid 1000 restock && chown -R restock $NUMBA_CACHE_DIR
USER restock
WORKDIR /home/restock
ENV PATH=/opt/restock/.venv/bin:$PATH

EXPOSE 8000
ENTRYPOINT ["restock"]
CMD ["serve", "--host", "0.0.0.0"]
