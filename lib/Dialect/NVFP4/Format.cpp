//===- Format.cpp - Block-scaled storage formats --------------------------===//

#include "nvfp4/Dialect/NVFP4/Format.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::nvfp4;

template <typename T>
static FloatType makeType(MLIRContext *context) {
  return T::get(context);
}

ArrayRef<Format> nvfp4::getFormats() {
  static constexpr Format formats[] = {
      {"nvfp4", makeType<Float4E2M1FNType>, makeType<Float8E4M3FNType>,
       /*valuesPerByte=*/2, /*valuesPerScale=*/16}};
  return formats;
}

const Format *nvfp4::findFormat(Type value, Type scale) {
  for (const Format &format : getFormats())
    if ((!value || value == format.getValueType(value.getContext()) ||
         (format.valuesPerByte > 1 && value.isSignlessInteger(8))) &&
        (!scale || scale == format.getScaleType(scale.getContext())))
      return &format;
  return nullptr;
}

const Format &nvfp4::getFormat(Value values, Value scales) {
  const Format *format =
      findFormat(values ? getElementTypeOrSelf(values) : Type(),
                 scales ? getElementTypeOrSelf(scales) : Type());
  return format ? *format : getFormats().front();
}
