// usage: json_service THREADS REQUESTS. Each thread answers that many JSON requests: it parses an
// order, validates and prices it, and serialises the invoice. Prints a checksum of the replies.
#include <nlohmann/json.hpp>
#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

using nlohmann::json;

namespace shop
{

struct Line {
    std::string sku;
    int quantity;
    long cents;
};

template <typename T>
T required(const json &object, const char *key)
{
    auto found = object.find(key);
    if (found == object.end())
        throw std::invalid_argument(std::string("missing ") + key);
    return found->get<T>();
}

class PriceList
{
public:
    PriceList()
    {
        for (int i = 0; i < 100; i++)
            cents_["SKU-" + std::to_string(i)] = 199 + 37 * i;
    }

    long price(const std::string &sku, int quantity) const
    {
        return cents_.at(sku) * quantity * (quantity >= 5 ? 9 : 10) / 10;
    }

private:
    std::map<std::string, long> cents_;
};

class OrderService
{
public:
    std::string handle(const std::string &body) const
    {
        try {
            json order = json::parse(body);
            return render(required<std::string>(order, "customer"), read_lines(order)).dump();
        } catch (const std::invalid_argument &error) {
            return json{{"error", error.what()}}.dump();
        }
    }

private:
    std::vector<Line> read_lines(const json &order) const
    {
        std::vector<Line> lines;
        for (const auto &item : order.at("items")) {
            auto sku = required<std::string>(item, "sku");
            int quantity = required<int>(item, "quantity");
            lines.push_back({sku, quantity, prices_.price(sku, quantity)});
        }
        return lines;
    }

    static json render(const std::string &customer, const std::vector<Line> &lines)
    {
        json invoice = {{"customer", customer}, {"lines", json::array()}};
        long total = 0;
        for (const Line &line : lines) {
            invoice["lines"].push_back(
                {{"sku", line.sku}, {"quantity", line.quantity}, {"cents", line.cents}});
            total += line.cents;
        }
        invoice["total"] = total;
        return invoice;
    }

    PriceList prices_;
};

// One in fifty has no customer.
std::string make_request(int number)
{
    json order = {{"note", "leave it with a neighbour"}, {"items", json::array()}};
    if (number % 50 != 0)
        order["customer"] = "customer-" + std::to_string(number);
    for (int i = 0; i <= number % 12; i++)
        order["items"].push_back(
            {{"sku", "SKU-" + std::to_string((number * 7 + i) % 100)}, {"quantity", 1 + i}});
    return order.dump();
}

} // namespace shop

int main(int argc, char **argv)
try {
    if (argc != 3)
        return 2;
    const int requests = std::stoi(argv[2]);
    const shop::OrderService service;
    std::vector<std::string> bodies(100);
    for (size_t i = 0; i < bodies.size(); i++)
        bodies[i] = shop::make_request(static_cast<int>(i));

    std::atomic<size_t> checksum{0};
    std::vector<std::thread> workers(std::stoul(argv[1]));
    for (std::thread &worker : workers)
        worker = std::thread([&] {
            pthread_setname_np(pthread_self(), "http-1");
            size_t bytes = 0;
            for (int i = 0; i < requests; i++)
                bytes += service.handle(bodies[static_cast<size_t>(i) % bodies.size()]).size();
            checksum += bytes;
        });
    for (std::thread &worker : workers)
        worker.join();
    std::printf("%zu\n", checksum.load());
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
