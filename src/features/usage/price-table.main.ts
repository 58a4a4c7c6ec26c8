// A bundle of its own, loaded for the first response. It has only the table that comes with the package: nothing is fetched.
export { calcPrice } from "@pydantic/genai-prices";
