// The area of the unit circle by the midpoint rule. Destructors free the temporaries, so that the formula is one loop.
//
//     c++ -O2 circle.cpp $(pkg-config --cflags --libs ndfuse) -o circle

#include <ndfuse.h>

#include <cstdio>
#include <initializer_list>
#include <memory>
#include <stdexcept>

namespace {

void check(ndf_status status) {
    if (status != NDF_OK) throw std::runtime_error(ndf_last_error());
}

struct End {
    void operator()(ndf_runtime *runtime) const { ndf_close(runtime); }
    void operator()(ndf_array *array) const { ndf_free(array); }
};
using Array = std::unique_ptr<ndf_array, End>;

// Calls a function whose last parameter receives a handle.
template <class Object = ndf_array, class Function, class... Arguments>
std::unique_ptr<Object, End> make(Function function, Arguments... arguments) {
    Object *made;
    check(function(arguments..., &made));
    return std::unique_ptr<Object, End>(made);
}

ndf_operand of(const Array &array) { return ndf_of(array.get()); }

Array map(ndf_op op, std::initializer_list<ndf_operand> operands) {
    return make(ndf_map, op, NDF_AUTO, static_cast<int32_t>(operands.size()), operands.begin());
}

Array operator+(const Array &left, double right) { return map(NDF_OP_ADD, {of(left), ndf_real(right)}); }
Array operator-(double left, const Array &right) { return map(NDF_OP_SUBTRACT, {ndf_real(left), of(right)}); }
Array operator*(const Array &left, const Array &right) { return map(NDF_OP_MULTIPLY, {of(left), of(right)}); }
Array operator/(const Array &left, double right) { return map(NDF_OP_DIVIDE, {of(left), ndf_real(right)}); }
Array sqrt(const Array &array) { return map(NDF_OP_SQRT, {of(array)}); }
Array sum(const Array &array) { return make(ndf_reduce, NDF_OP_ADD, NDF_AUTO, array.get(), NDF_ALL_AXES, nullptr, 0); }

Array total_height(ndf_runtime *runtime, int strips) {
    Array x = (make(ndf_range, runtime, NDF_FLOAT64, strips) + 0.5) / strips;
    return sum(sqrt(1 - x * x));
}

}  // namespace

int main() try {
    const int strips = 1000000;
    auto runtime = make<ndf_runtime>(ndf_open, NDF_API_VERSION, nullptr);
    double height;
    Array total = total_height(runtime.get(), strips);
    check(ndf_read(total.get(), &height, sizeof height));

    ndf_stats stats{};
    stats.struct_size = sizeof stats;
    check(ndf_get_stats(runtime.get(), &stats));
    std::printf("area: %.8f\nkernels: %d\n", 4 * height / strips, static_cast<int>(stats.kernels));
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
