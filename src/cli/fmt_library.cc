// fmt's compiled part. It comes only as a shared library, which would load libstdc++ after it, and
// that is a quarter of a short run. See cmake/quick_start.cmake.
#include <fmt/format-inl.h>

#if FMT_VERSION / 10000 == 9
template void fmt::detail::vformat_to(buffer<char>&, string_view,
                                      basic_format_args<FMT_BUFFER_CONTEXT(char)>, locale_ref);
template fmt::detail::thousands_sep_result<char> fmt::detail::thousands_sep_impl(locale_ref);
template char fmt::detail::decimal_point_impl(locale_ref);
#endif
