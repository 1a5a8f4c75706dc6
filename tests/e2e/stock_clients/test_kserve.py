"""The kserve client, with its default settings."""

import asyncio

import kserve
import pytest
from lending_plugin import INPUTS, POLICY, convert_to_list

pytest_plugins = ["lending_plugin"]


@pytest.mark.parametrize("binary", [True, False], ids=["arrays", "lists"])
def test_the_kserve_client_receives_the_native_outputs(expected, transport, address, binary):
    home = kserve.InferInput("home", [3, 1], "BYTES")
    home.set_data_from_numpy(INPUTS["home"], binary_data=binary)
    income = kserve.InferInput("income", [3, 1], "FP32")
    income.set_data_from_numpy(INPUTS["income"], binary_data=binary)
    request = kserve.InferRequest("credit", [home, income], parameters=dict(POLICY))

    async def infer_over_grpc():
        async with kserve.InferenceGRPCClient(address) as client:
            assert await client.is_server_live()
            assert await client.is_server_ready()
            assert await client.is_model_ready("credit")
            return await client.infer(request)

    async def infer_over_http():
        client, url = (
            kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v2")),
            f"http://{address}",
        )
        try:
            assert await client.is_server_live(url)
            assert await client.is_server_ready(url)
            assert await client.is_model_ready(url, "credit")
            return await client.infer(url, request, model_name="credit")
        finally:
            await client.close()

    response = asyncio.run(infer_over_grpc() if transport == "grpc" else infer_over_http())
    assert {each.name: convert_to_list(each.as_numpy()) for each in response.outputs} == expected
